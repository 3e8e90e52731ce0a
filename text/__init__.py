"""Words, stems, dates, names and windows of a text. Nothing here knows about memories."""
