"""A first call imports modules, which must tolerate fork, Ctrl-C and interpreter shutdown."""

import pytest

from tests.subprocesses import needs_fork, run_python

FIRST_CALL = """
import os, signal, sys, threading, time

def check_score():
    import fastclust
    # sample_size imports scikit-learn within the call.
    score = fastclust.silhouette_score([[0.0], [1.0], [4.0], [5.0]], [0, 0, 1, 1], sample_size=4)
    assert abs(score - 47 / 63) < 1e-12

def call_on_import(module_name, callback):
    class Finder:
        def find_spec(self, name, *_):
            if name == module_name:
                sys.meta_path.remove(self)
                callback()
    sys.meta_path.insert(0, Finder())
"""
IMPORTED_MODULES = ["numpy._core.numeric", "numba.core.typing", "numba.np.linalg", "sklearn.base"]


@needs_fork
@pytest.mark.parametrize("module_name", IMPORTED_MODULES)
def test_fork_during_first_call_on_another_thread(module_name):
    code = f"""
    errors = []
    sys.unraisablehook = threading.excepthook = errors.append
    is_importing = threading.Event()
    call_on_import({module_name!r}, is_importing.set)
    thread = threading.Thread(target=check_score)
    thread.start()
    assert is_importing.wait(300)
    if (child := os.fork()) == 0:
        signal.alarm(120)
        check_score()
        os._exit(len(errors))
    assert os.waitpid(child, 0)[1] == 0
    thread.join()
    assert not errors, errors
    """
    run_python(FIRST_CALL, code)


@pytest.mark.parametrize("module_name", IMPORTED_MODULES)
def test_call_succeeds_after_ctrl_c_during_first_call(module_name):
    code = f"""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    call_on_import({module_name!r}, lambda: signal.raise_signal(signal.SIGINT))
    try:
        check_score()
    except KeyboardInterrupt:
        print("interrupted")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    check_score()
    """
    assert run_python(FIRST_CALL, code).split() == ["interrupted"]


@pytest.mark.parametrize("setup", ["", "import fastclust", "from fastclust import rand_score"])
def test_first_call_after_main_thread_ends(setup):
    code = """
    def call_after_shutdown():
        threading.main_thread().join()
        check_score()
        from tests.execution.workload import digest
        print(len(digest()))
    threading.Thread(target=call_after_shutdown).start()
    """
    assert run_python(FIRST_CALL, setup, code).split() == ["64"]


def test_first_call_in_atexit_callback():
    code = """
    import atexit, fastclust
    atexit.register(lambda: print(check_score()))
    """
    assert run_python(FIRST_CALL, code).split() == ["None"]


@needs_fork
def test_native_sigint_handler_is_preserved():
    code = """
    import faulthandler
    faulthandler.register(signal.SIGINT, sys.stdout)
    check_score()
    signal.raise_signal(signal.SIGINT)
    """
    assert "most recent call first" in run_python(FIRST_CALL, code)
