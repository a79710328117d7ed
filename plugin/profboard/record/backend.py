"""Mark the graph calls of any torch.compile backend."""

from collections.abc import Callable
from typing import Any

Backend = Callable[..., Callable[..., Any]]


class MarkedBackend:
    def __init__(self, backend: str | Backend) -> None:
        from torch._dynamo import lookup_backend

        self.unique_graphs = 0
        """How many graphs it has compiled."""
        self._compile: Backend = _inductor if backend == "inductor" else lookup_backend(backend)
        self.__name__ = (
            f"marked_{backend if isinstance(backend, str) else getattr(backend, '__name__', 'backend')}"
        )

    def __call__(self, graph: Any, example_inputs: Any, **settings: Any) -> Callable[..., Any]:
        from torch.profiler import record_function

        compiled = self._compile(graph, example_inputs, **settings)
        self.unique_graphs += 1

        def marked(*arguments: Any, **keywords: Any) -> Any:
            with record_function("TORCHDYNAMO"):
                return compiled(*arguments, **keywords)

        return marked


def marked_backend(backend: str | Backend = "inductor") -> MarkedBackend:
    """A backend for `torch.compile` that runs each graph of `backend` in a range named TORCHDYNAMO.

    Its `unique_graphs` counts the graphs that it has compiled.
    """
    return MarkedBackend(backend)


def _inductor(
    graph: Any, example_inputs: Any, mode: str | None = None, options: dict[str, Any] | None = None
) -> Any:
    """torch.compile applies `mode` and `options` itself only when Inductor is named directly."""
    from torch._inductor import list_mode_options
    from torch._inductor.compile_fx import compile_fx

    patches = list_mode_options(mode or "default") | {
        key.replace("-", "_"): value for key, value in (options or {}).items()
    }
    return compile_fx(graph, example_inputs, config_patches=patches)
