import resource
from concurrent.futures import ThreadPoolExecutor

from openwop_host.stack import with_room

DEPTHS, TURNS = 400, 200


def page_faults_of_a_loop_at_every_depth():
    def descend(depth, turns=TURNS):
        for _ in range(turns):
            descend(0, turns=0)
        return depth and descend(depth - 1)

    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    descend(DEPTHS)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def test_a_loop_asks_the_kernel_for_no_memory_however_deep_it_runs():
    with ThreadPoolExecutor(1) as thread:  # a new one, since the tests' own has its room already
        assert thread.submit(with_room, page_faults_of_a_loop_at_every_depth).result() < TURNS
