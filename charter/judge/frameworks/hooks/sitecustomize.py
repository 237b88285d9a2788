"""Python imports this as it starts. It hooks pytest and unittest if they are ever imported, and then steps aside."""

import os
import sys

HOOKS = {"_pytest.config": "charter_hooks.pytest", "unittest": "charter_hooks.unittest"}


class HookOnImport:
    def find_spec(self, name, path=None, target=None):  # type: ignore[no-untyped-def]
        if name not in HOOKS:
            return None
        from importlib import import_module
        from importlib.util import find_spec

        hook = HOOKS.pop(name)
        spec = find_spec(name)
        HOOKS[name] = hook
        if spec is None or spec.loader is None or not hasattr(spec.loader, "path"):
            return spec  # a loader with no path of its own is shared with other modules
        execute = spec.loader.exec_module

        def execute_and_hook(module):  # type: ignore[no-untyped-def]
            execute(module)
            import_module(hook).install(module)

        spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec


# Where one check runs inside another, only the inner one's copy acts.
if os.environ.get("CHARTER_TEST_FOLDER") == os.path.dirname(os.path.dirname(__file__)) and sys.version_info >= (3, 8):
    __import__("charter_hooks")
    sys.meta_path.insert(0, HookOnImport())

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
if __name__ == "sitecustomize":  # run the one that this file hides
    this_module = sys.modules.pop(__name__)
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)
