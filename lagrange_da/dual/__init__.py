"""The pricing loop, its verdicts, and the rules that move the prices."""
