import gc
import weakref
from functools import partial

import numpy as np
from prefect import flow

from riemanninfer.flows.runtime.prefect_api import start_api, using_api
from riemanninfer.flows.runtime.task_runs import submit


def test_prefect_holds_neither_a_task_s_work_nor_its_result(tmp_path):
    @flow
    def still_held():
        given = np.ones(3)
        future, result = submit("copy", partial(np.copy, given))
        held = [weakref.ref(given), weakref.ref(result())]
        del given
        gc.collect()
        return future.done(), [reference() is not None for reference in held]

    start_api(str(tmp_path))
    with using_api(str(tmp_path)):
        assert still_held() == (True, [False, False])
