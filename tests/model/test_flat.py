"""A model as the flat problem, and as the public class."""

import numpy as np

import lagrange_da as ld
from lagrange_da.model.instance import ModelInstance


def test_a_blocks_copies_are_a_view_of_the_models_vector():
    model = ld.Model()
    for name, oracle, copies in ("a", ld.Box(2), 1), ("b", ld.Box(3), 2), ("c", ld.Box(1), 1):
        model.add_block(oracle, copies=copies, name=name)
    flat, x = ModelInstance(model), np.arange(9)
    parts = {name: flat.copies_in(x, k) for k, name in enumerate(flat.names)}
    assert {name: part.tolist() for name, part in parts.items()} == {
        "a": [[0, 1]],
        "b": [[2, 3, 4], [5, 6, 7]],
        "c": [[8]],
    }
    assert flat.length == 9 and all(np.shares_memory(part, x) for part in parts.values())


def test_every_kind_of_model_is_a_model():
    def scenario(kind):
        model = kind()
        return model, model.add_block(ld.Box(2), 1)

    class Own(ld.Model):
        def check(self, solution):
            return solution.sum()

    for kind in ld.Model, Own:
        models, shared = zip(scenario(kind), scenario(kind), strict=True)
        assert isinstance(ld.Model.from_scenarios(models, shared=shared), ld.Model)
    assert all(
        issubclass(getattr(ld.families, name), ld.Model) for name in ("SetCover", "Allocation")
    )
