import pytest

from fastclust import config_context
from fastclust._execution.progress import CompilationNotice
from fastclust.kernels._compiler.timer import compilation_timer


@pytest.mark.parametrize(("progress", "line_count"), [(True, 1), ("auto", 0), (False, 0)])
def test_long_compilation_is_reported_once(progress, line_count, capsys):
    notice = CompilationNotice()
    with config_context(progress=progress):
        notice(1.9)
        assert not capsys.readouterr().err
        notice(2.1)
        notice(9.0)
    assert capsys.readouterr().err.count("compiling kernels") == line_count


def test_notice_listens_to_the_compiler():
    assert any(isinstance(listener, CompilationNotice) for listener in compilation_timer.listeners)
