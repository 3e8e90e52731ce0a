"""The command line, run in the test's own process."""

import json

from click.testing import CliRunner

from ebbtide.interfaces.cli import cli


def run(*arguments, expect=0, input=None):
    result = CliRunner().invoke(cli, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return result


def data(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def save(text, *options):
    return data("remember", text, *options)["id"]


def found(*arguments):
    return [hit["text"] for hit in data(*arguments)]


def conflict():
    return save("The gate is open on Sundays"), save("The gate is shut on Sundays")
