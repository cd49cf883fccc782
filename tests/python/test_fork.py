from support.building import run_python


def test_a_child_goes_on_calling_while_its_parents_threads_were(built):
    done = run_python(
        """
        import os, signal, threading
        import numpy as np
        import demo, opmux, tiles

        small, large = np.ones(4, np.float32), np.ones(1 << 15, np.float32)

        def use_everything(shape):
            assert demo.add(large, large)[-1] == 2  # without the GIL
            assert tiles.pick(small, shape) == [64, 64]
            with opmux.override_kernel(demo.scale, "CPU", lambda x, factor: x):
                assert demo.scale(small)[0] == 1

        def keep_busy():
            for shape in range(100, 1 << 60):
                use_everything(shape)

        threading.Thread(target=keep_busy, daemon=True).start()
        for shape in range(20, 40):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                use_everything(shape)
                raise SystemExit(0)  # through the exit handlers, which wait for threads that are inside Python
            assert os.waitpid(child, 0)[1] == 0
        print("done")
        """,
        PYTHONPATH=built / "lib",
    )
    assert done.stdout == "done\n"
