"""Real faults at exact points of a generator's run. Each function returns the environment variables that cause one."""

import textwrap

from support.building import write_files


def _on_start(folder, code):
    write_files(folder, {"sitecustomize.py": f"import os, resource, signal, sys\n{textwrap.dedent(code)}"})
    return {"PYTHONPATH": folder, "PYTHONDONTWRITEBYTECODE": 1}


def killed_before(folder, step, number):
    """`step` is "open" or "os.rename", of a temporary file. They count from 1."""
    code = f"""
        seen = []
        def watch(event, arguments):
            if event == {step!r} and str(arguments[0]).endswith(".opmux-tmp"):
                seen.append(event)
                if len(seen) == {number}:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(watch)
    """
    return _on_start(folder, code)


def full_disk(folder, room, is_fatal=False):
    """No file can grow past `room` bytes. If that is fatal, the process dies in the middle of the write."""
    code = f"""
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_fatal else "SIG_IGN"})
    """
    return _on_start(folder, code)
