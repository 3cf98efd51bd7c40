"""Every public name is in the API reference, says what it takes and returns, and has an example that works."""

import doctest
import inspect
import re

import pytest
from reference import NAMES, resolve

import noisegraph
from noisegraph.core.registry import COMPONENTS


def test_every_exported_name_is_in_the_reference():
    assert set(noisegraph.__all__) <= set(NAMES)


@pytest.mark.parametrize("name", [name for name in NAMES if not inspect.isclass(resolve(name))])
def test_a_function_describes_its_arguments_and_what_it_returns(name):
    signature, text = inspect.signature(resolve(name)), inspect.getdoc(resolve(name))
    described = {
        word for names in re.findall(r"^ {4}([\w*, ]+):", text, re.MULTILINE) for word in re.findall(r"\w+", names)
    }
    assert signature.parameters.keys() <= described
    assert ("Returns:" in text) == (signature.return_annotation is not None)


@pytest.mark.parametrize("name", NAMES)
def test_an_example_works(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind, table in COMPONENTS.items():
        monkeypatch.setitem(COMPONENTS, kind, dict(table))
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(resolve(name)), {"__name__": "__main__"}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted
    assert not failed
