"""How much of values, output and context blocks a model is shown."""

from pydantic import NonNegativeInt, PositiveInt

from nooa.config.base import Config


class CaptureConfig(Config):
    """Limits in characters on a cell's output. `tail` of them come from its end: by default, half."""

    max_stdout: PositiveInt = 50_000
    max_stderr: PositiveInt = 2000
    max_error: PositiveInt = 10_000
    tail: NonNegativeInt | None = None
    file_backed: bool = False


class FormatConfig(Config):
    """Limits on a preview. `None` is no limit."""

    max_string: PositiveInt | None = None
    max_length: PositiveInt | None = None
    max_depth: PositiveInt | None = None

    @property
    def limits(self) -> dict[str, int | None]:
        """As keywords for `pformat`."""
        return dict(vars(self))


class TruncationConfig(Config):
    # The defaults are not validated, so that importing builds no schema.
    capture: CaptureConfig = CaptureConfig.model_construct()
    prefill_format: FormatConfig = FormatConfig.model_construct(max_string=2000, max_length=25, max_depth=4)
    event_format: FormatConfig = FormatConfig.model_construct(max_string=10_000, max_length=200, max_depth=5)
    context_block_format: FormatConfig = FormatConfig.model_construct()
    max_context_tokens: PositiveInt | None = None
    response_reserve_tokens: NonNegativeInt = 4096
