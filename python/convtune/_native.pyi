from typing import Any

def canonical(text: str, /) -> str: ...

class Cache:
    def __init__(self, path: bytes, device: int, /) -> None: ...
    def lookup(self, text: str, flags: int, max_workspace_bytes: int, /) -> tuple[Any, ...]: ...

class Plan:
    def __init__(self, cache: Cache, text: str, flags: int, max_workspace_bytes: int, /) -> None: ...
    def output_shape(self, rank: int, /) -> list[int]: ...
    def writes_a_slice(self) -> bool: ...
    def statistics_shape(self) -> list[int]: ...
    def prepared_bytes(self) -> int: ...
    def info(self) -> tuple[int, int, int, int, bool, bool, str, str, str]: ...
    def record(self) -> tuple[Any, ...]: ...
    def run(
        self,
        x: object,
        w: object,
        y: object,
        bias: object,
        residual: object,
        output: object,
        workspace: object,
        stream: int,
        scale: object = None,
        input_scale: object = None,
        input_shift: object = None,
        statistics: object = None,
        prepared: object = None,
    ) -> None: ...
    def prepare(self, w: object, prepared: object, workspace: object, stream: int) -> None: ...
    def run_at(
        self,
        x: int,
        w: int,
        bias: int,
        residual: int,
        output: int,
        workspace: int,
        workspace_bytes: int,
        stream: int,
        /,
    ) -> None: ...
