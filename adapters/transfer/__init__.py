"""Import from the files that people already have, and export."""

from ebbtide.adapters.transfer.exporter import EXPORT_FORMATS, export, export_path
from ebbtide.adapters.transfer.formats import FORMATS
from ebbtide.adapters.transfer.importer import checked_options, import_path
from ebbtide.adapters.transfer.report import ImportReport, Remark
from ebbtide.adapters.transfer.sync import Sync

__all__ = [
    "EXPORT_FORMATS",
    "FORMATS",
    "ImportReport",
    "Remark",
    "Sync",
    "checked_options",
    "export",
    "export_path",
    "import_path",
]
