"""The results of groups: each group as for one parameter, and once what they share."""

from borrowspec.analysis.protocols.groups.model import brief_results, model_result

__all__ = ["brief_results", "model_result"]
