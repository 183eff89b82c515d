"""What relabelling found, as data and in words."""

from dataclasses import dataclass

METHOD_NAMES = {"stephens": "Stephens' method", "ecr": "ECR", "pivot": "pivotal reordering", "order": "ordering"}
RHAT_LIMIT = 1.05
UNMIXED = "Labels do not explain this R-hat: the chains sit in different modes or have not mixed."


@dataclass(frozen=True)
class Account:
    """Plain values only, so that `Account(**json.loads(json.dumps(asdict(account))))` equals `account`."""

    method: str
    chain_labellings: list[list[int]]
    """Each chain's commonest permutation."""
    switches: list[int]
    """Per chain, how many draws have another permutation than the draw before."""
    ambiguous_share: float
    """The share of draws whose second-best permutation costs at most (1 + 1/K) times the best."""
    agreement: dict[str, float]
    """Per other method that could run, the share of draws with the same permutation, up to a global one."""
    rhat_before: float | None
    """The largest R-hat; None when it is infinite or there are too few draws, which is a failure."""
    rhat_after: float | None
    ess_before: float | None
    """The least effective sample size, bulk or tail."""
    ess_after: float | None

    @property
    def mixed(self) -> bool:
        """Whether R-hat passes once the labels agree."""
        return self.rhat_after is not None and self.rhat_after <= RHAT_LIMIT


def describe(account: Account) -> list[str]:
    """Two to four sentences for a report."""
    return findings(account) if account.mixed else [*findings(account), UNMIXED]


def findings(account: Account) -> list[str]:
    """What `describe` says before it names a cause."""
    sentences = [_switching(account), _effect(account)]
    if len(account.chain_labellings[0]) > 1:
        sentences.append(_certainty(account))
    return sentences


def shown(value: float | None, spec: str = ".2f") -> str:
    """A diagnostic as text."""
    return "undefined" if value is None else format(value, spec)


def _switching(account: Account) -> str:
    chains = len(account.switches)
    labellings = len(set(map(tuple, account.chain_labellings)))
    switches = sum(account.switches)
    times = {0: "never switched", 1: "switched once"}.get(switches, f"switched {switches:,} times")
    if chains == 1:
        return f"Labels {times} within the one chain."
    used = "the same labelling" if labellings == 1 else f"{labellings} different labellings"
    return f"The {chains} chains used {used}, and labels {times} within a chain."


def _effect(account: Account) -> str:
    return (
        f"Relabelling by {METHOD_NAMES[account.method]} took the largest R-hat from {shown(account.rhat_before)} to "
        f"{shown(account.rhat_after)}, and the least effective sample size from {shown(account.ess_before, ',.0f')} "
        f"to {shown(account.ess_after, ',.0f')}."
    )


def _certainty(account: Account) -> str:
    others = ", ".join(f"{METHOD_NAMES[method]} on {share:.1%}" for method, share in account.agreement.items())
    agreeing = f"; other methods agree: {others}" if others else ""
    return f"A second labelling was nearly as good for {account.ambiguous_share:.1%} of draws{agreeing}."
