# What a build stages of python/opmux/: all but the command line, which needs the installed generator. Listed, since
# CMake would check a glob again in every build of every consumer.
set(opmux_package_files
  __init__.py _build.pyi _core.pyi _dispatcher.py _ops.py _recording.py py.typed version.py
  heuristics.py _heuristic_classes.py _heuristic_queries.py _heuristic_registry.py _kernel_inputs.py
  torch/__init__.py torch/_autograd.py torch/_calls.py torch/_compiler.py torch/_define.py torch/_fakes.py
  torch/_inductor.py torch/_register.py torch/_schema.py
  tuning.py _autotuner.py)
