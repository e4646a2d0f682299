"""What the tables of a tournament file are built from."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Names = Annotated[list[str], OneOrMore]
Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class StrictTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)
