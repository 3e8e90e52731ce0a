import textwrap

from ebbtide.adapters.transfer import import_path

from support.files import saved, write


def test_long_wrapped_prose_is_not_cut_in_the_middle_of_its_sentences(memory, tmp_path):
    prose = textwrap.fill(" ".join(f"On shift {n} the crew logged rain and nothing else." for n in range(100)), 72)
    log = [f"shift {n} was logged by the crew as rain and nothing else of any note" for n in range(100)]
    import_path(memory, write(tmp_path / "notes", {"diary.txt": prose, "log.txt": "\n".join(log)}))
    assert saved(memory) == [prose, *log]
