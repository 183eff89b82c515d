from .labels.traces import relabel as relabel
from .verdict.crosscheck import compare as compare
from .verdict.report import Report as Report
from .scenarios.catalogue import scenario as scenario
from .selection.criteria import select as select
