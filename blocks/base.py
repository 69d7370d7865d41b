"""Loading a block with an error that a user can act on."""

from typing import Self, cast

from prefect.blocks.core import Block
from pydantic import ConfigDict, ValidationError

from ranpilot.errors import InputError
from ranpilot.records import explain


class RanpilotBlock(Block):
    model_config = ConfigDict(use_attribute_docstrings=True, hide_input_in_errors=True)

    @classmethod
    def find(cls, name: str) -> Self | None:
        try:
            return cast(Self, cls.load(name))
        except ValidationError as error:
            raise InputError(f"{cls.get_block_type_name()} block {name!r}: {explain(error)}") from None
        except ValueError:
            return None

    @classmethod
    def named(cls, name: str) -> Self:
        if block := cls.find(name):
            return block
        raise InputError(
            f"there is no {cls.get_block_type_name()} block {name!r}; "
            "create it in the Prefect UI or with `ranpilot deploy`"
        )
