"""The package imports its names on first use."""

import pytest

import ebbtide


def test_every_exported_name_resolves_and_is_listed():
    assert sorted(name for names in ebbtide._MODULES.values() for name in names.split()) == sorted(ebbtide.__all__)
    assert all(getattr(ebbtide, name).__name__ == name for name in ebbtide.__all__)
    assert set(ebbtide.__all__) <= set(dir(ebbtide))
    with pytest.raises(AttributeError, match="Memroy"):
        _ = ebbtide.Memroy
