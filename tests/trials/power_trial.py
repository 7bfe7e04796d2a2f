"""Cutting the power at every sync point of an action, and checking each tree that may be left."""

import itertools
import random

from tests.trials.power_cut import Plain, Torn
from tests.trials.power_flash import Flash
from tests.trials.sizes import FULL, size


def cut_everywhere(name, root, action, recover, check, *, is_costly=False):
    """`action(promise)` calls `promise` when a step is acknowledged.

    After each cut comes `recover()`, which every other torn fate cuts too, and then `check(promises)`.
    The quick form of a trial that `is_costly` tries only one or two outcomes of each cut.
    """
    chance, trees, second_cuts = random.Random(name), 0, 0
    with Flash(root) as flash:
        action(flash.promise)
    assert flash.promises, "nothing was promised"
    plain = [Plain(False, False), Plain(True, False), *size([], [Plain(False, True), Plain(True, True)])]
    for number, cut in enumerate(flash.cuts):
        if is_costly and not FULL:
            plain = [Plain(False, False)] if number % 2 else []
        torn = [Torn(chance) for _ in range(size(1, 30) if is_costly else size(2, 100))]
        for fate, is_cut_again in [*((each, False) for each in plain), *zip(torn, itertools.cycle([0, 1]))]:
            cut.lay_down(root, fate)
            if is_cut_again:
                with Flash(root) as recovery:
                    recover()
                if recovery.cuts:
                    chance.choice(recovery.cuts).lay_down(root, Torn(chance))
                    second_cuts += 1
            with Flash(root):
                recover()
                check(cut.promises)
            trees += 1
    print(
        f"\npower cut, {name}: {len(flash.cuts)} cut points, {trees:,} outcomes,"
        f" {second_cuts:,} of them cut again while recovering; all whole"
    )
