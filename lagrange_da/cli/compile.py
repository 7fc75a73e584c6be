"""The `compile` command."""


def compile_() -> None:
    """Compile all kernels now, so that no solve waits for them: for images and installers."""
    import logging

    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    from lagrange_da.cli.rehearsals import STEPS
    from lagrange_da.core.jit import Kernel
    from lagrange_da.core.kernel_folder import in_kernel_folder

    try:
        with in_kernel_folder() as folder:
            logging.getLogger("lagrange_da").setLevel(logging.ERROR)
    except (RuntimeError, OSError):
        raise OSError("there is no folder for kernels to be kept in; set NUMBA_CACHE_DIR") from None
    columns = *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True)) as progress:
        task = progress.add_task("", total=len(STEPS))
        for name, step in STEPS.items():
            progress.update(task, description=f"Compiling {name:<18}")
            step()
            progress.advance(task)
        progress.update(task, description="Compiled")
    if not Kernel.caching:
        raise OSError(f"the kernels could not be kept in {folder}; set NUMBA_CACHE_DIR")
    print(f"The kernels are in {folder}")
