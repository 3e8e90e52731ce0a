"""Finds the reason why a memory counts as outdated."""

from ebbtide import Link, Reader, Record


def finding_about(reader: Reader, record: Record) -> Link | None:
    """The link's strength is the finding's confidence, and its position is the one to undo.

    It need not name `outdated_by`: the memory that it names may have been superseded since.
    """
    links = reader.links(record.id) if record.outdated_by else ()
    return max(
        (link for link in links if link.type == "outdates" and link.automatic),
        key=lambda link: (record.outdated_by in (link.source, link.target), link.target == record.id, link.strength),
        default=None,
    )
