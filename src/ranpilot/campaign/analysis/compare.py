"""The models of several campaigns, ranked as the arms of one."""

from collections import Counter
from collections.abc import Sequence

from ranpilot.campaign.analysis.rows import RunRow, rows_by_arm
from ranpilot.campaign.analysis.summary import Summary
from ranpilot.campaign.contract import AGENT
from ranpilot.campaign.evidence.differences import differences
from ranpilot.campaign.evidence.verify import Evidence
from ranpilot.errors import InputError


def require_paired(first: Evidence, other: Evidence) -> None:
    """Raise InputError unless two campaigns had the same contract and met the same world."""
    refusal = f"{other.folder} is not paired with {first.folder}"
    for difference in differences(other.header.contract, first.header.contract):
        raise InputError(f"{refusal}: their contracts differ ({difference}); run both on one contract")
    if reason := first.adapter.unpaired(other.adapter):
        raise InputError(f"{refusal}: {reason}")


def model_names(campaigns: Sequence[Evidence]) -> list[str]:
    """Return a different name for each campaign: that of its model, and of its folder if need be."""
    names = [campaign.header.provider.identity.model for campaign in campaigns]
    for detail in (lambda item: item.folder.name, lambda item: item.manifest_sha256[:8]):
        counts = Counter(names)
        names = [
            f"{name} ({detail(item)})" if counts[name] > 1 else name
            for name, item in zip(names, campaigns, strict=True)
        ]
    return names


def compare(campaigns: Sequence[Evidence]) -> tuple[Summary, dict[str, list[RunRow]]]:
    """Rank the arms under test of several campaigns."""
    if len({campaign.manifest_sha256 for campaign in campaigns}) < max(2, len(campaigns)):
        raise InputError("give two or more different campaigns to compare")
    for other in campaigns[1:]:
        require_paired(campaigns[0], other)
    names = model_names(campaigns)
    arms = {name: rows_by_arm(campaign.rows)[AGENT] for name, campaign in zip(names, campaigns, strict=True)}
    first = campaigns[0]
    summary = first.adapter.summarise(arms, comparators=rows_by_arm(first.rows))
    own = [
        {name: getattr(item.summary.arms[0], name) for name in first.adapter.per_campaign_fields} for item in campaigns
    ]
    return summary.replace(arms=[arm.replace(**fields) for arm, fields in zip(summary.arms, own, strict=True)]), arms
