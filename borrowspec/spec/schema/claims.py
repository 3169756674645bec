"""The keys of a claims file."""

from pydantic import Field

from borrowspec.spec.schema.base import Keys, Value, about


class Claim(Keys):
    """One number or formula that somebody states."""

    quantity: str = Field(description="A path in the output, such as results.severe.posterior.mean")
    value: str | None = about("The number as it is printed; it is judged at the digits typed")
    formula: Value | None = about("In place of `value`: a formula in the constants and data.*, for all their values")
    within: str | None = about("How far `value` may be off, in place of the rounding at its digits")
    trials: str | None = about("The number of simulated trials behind a probability, which allows 3 standard errors")
    truth: dict[str, str] | None = about(
        "The true values of one point of the design, inside which `quantity` then lies"
    )
    analysis: str | None = about("With `truth`: main, comparator, or the name of an alternative")
    source: str | None = about("Where it is printed")


class Claims(Keys):
    """A whole file of claims."""

    borrowspec: str = Field(description="The format version, 1")
    title: str | None = about("What is being audited")
    source: str | None = about("The plan, paper or program that makes the claims, unless a claim names its own")
    claims: list[Claim] = Field(min_length=1, description="Each a quantity, with a value or a formula")
