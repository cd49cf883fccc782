# What a build stages of python/opmux/: all but the command line, which needs the installed generator. Listed, since
# CMake would check a glob again in every build of every consumer.
set(opmux_package_files
  __init__.py _build.pyi _core.pyi _dispatcher.py _heuristic_classes.py _kernel_inputs.py _ops.py heuristics.py
  _torch_calls.py _torch_kernels.py _torch_schema.py py.typed torch.py tuning.py version.py)
