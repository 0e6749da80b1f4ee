"""manycored runs this, in place of manycore-executor, while a plugin written in Python is loaded.

Plugins get the package `manycore` of the daemon's own installation, whichever the interpreter
holds, since the executor and the package must be of one release. The argument is the executor as a
module. Older interpreters must be able to read this file, to say that they are too old.
"""

import atexit
import faulthandler
import importlib.util
import os
import signal
import sys
import sysconfig

FOLDER = os.path.dirname(os.path.abspath(__file__))
PREFIX = os.path.dirname(os.path.dirname(FOLDER))


def import_file(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    spec.loader.exec_module(module)
    return module


def import_package():
    # A wheel's prefix is the package. An installation has it here, and a build tree in python/.
    folders = PREFIX, os.path.join(FOLDER, "manycore"), os.path.join(PREFIX, "python/manycore")
    files = (os.path.join(folder, "__init__.py") for folder in folders)
    try:
        import_file("manycore", next(filter(os.path.exists, files)))
    except ImportError as error:
        cure = "install it there, or name another interpreter in the setting `python`"
        raise ImportError(f"{sys.executable}: {error}; {cure}") from None


def main():
    if sys.hexversion < 0x030B0000 or sysconfig.get_config_var("Py_GIL_DISABLED"):
        sys.exit(f"{sys.executable} is not Python 3.11 or later, with the GIL")
    if sys.path[0] == os.path.realpath(FOLDER):
        del sys.path[0]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable()
    # Libraries that are plugins register their kernels through a symbol of the executor's.
    flags = sys.getdlopenflags()
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
    executor = import_file("manycore_executor.executor", sys.argv[1])
    sys.setdlopenflags(flags)

    def load(*arguments):
        if "manycore" not in sys.modules:
            import_package()
        return importlib.import_module("manycore._host").load(executor, *arguments)

    executor.serve(load)
    # Not a plain exit, which would wait for the threads that plugins have started.
    atexit._run_exitfuncs()
    os._exit(0)


if __name__ == "__main__":
    main()
