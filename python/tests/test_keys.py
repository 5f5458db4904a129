import json
import random

from planreg.triton._keys import ARGUMENT, DECISIVE, DIMENSION, GRID, STRIDE, Keys


def test_keeps_only_independent_sizes_and_gives_the_rest_back():
    sizes = {"k.shape[0]": DIMENSION, "k.shape[1]": DIMENSION, "h.shape[1]": DIMENSION}
    sizes |= {"T": ARGUMENT, "H": DECISIVE, "stride": STRIDE, "grid[0]": GRID}
    pairs = [(1, 100), (3, 70), (8, 4097), (2, 513), (5, 64), (30, 900)]
    launches = [(b, t, -(-t // 64), t, 16, 2048 * t, 16 * b * -(-t // 32)) for b, t in pairs]
    keys = Keys.choose(launches, sizes, [32, 64])
    assert list(keys.names.values()) == ["k_0", "T"]
    assert (keys.constants, keys.copies()) == ({4: 16}, {1: 3})
    assert [keys.sizes(pair) for pair in pairs] == launches
    assert Keys.from_json(json.loads(json.dumps(keys.to_json(sizes))), sizes) == keys


def test_129_independent_sizes_still_make_a_problem():
    draw = random.Random(0)
    sizes = {f"a_rather_long_name_of_an_argument_{i}": ARGUMENT for i in range(129)}
    launches = [tuple(draw.randint(-5, 999) for _ in sizes) for _ in range(8)]
    keys = Keys.choose(launches, sizes, [16, 64])
    assert len(keys.problem("k" * 91, launches[0]).keys) == 32


def test_names_that_differ_in_case_are_told_apart():
    keys = Keys.choose([(1, 5, 9), (2, 7, 4)], {"k": DECISIVE, "K": DECISIVE, "é": DECISIVE}, [])
    assert sorted(keys.problem("f", (1, 5, 9)).keys.values()) == [1, 5, 9]
