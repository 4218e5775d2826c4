"""The whole namespace against array-api-strict, the standard's reference library, and against NumPy."""

import inspect
import operator
import pickle
from inspect import Parameter

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

import fusible as xp
from standard_calls import FFT, FUNCTIONS, LINALG, OPERATORS, Draw

TABLES = {"": FUNCTIONS, "linalg.": LINALG, "fft.": FFT}
CALLS = {prefix + name: draw for prefix, table in TABLES.items() for name, draw in table.items()}
StrictArray = type(strict.ones(1))

NAMES = [name for name in strict.__all__ if "strict" not in name.lower() and name != "Device"]
NAMES += [f"linalg.{name}" for name in {*strict.linalg.__all__, "eig", "eigvals"}]  # its list lacks those two
NAMES = sorted(NAMES + [f"fft.{name}" for name in strict.fft.__all__])
PYTHONS_OWN = {
    "__annotations__",
    "__buffer__",
    "__slots__",
    "__weakref__",
    "__static_attributes__",
    "__firstlineno__",
}
MEMBERS = sorted(name for name in set(vars(StrictArray)) - PYTHONS_OWN if name[0] != "_" or name[1] == "_")

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=12, suppress_health_check=list(HealthCheck)
)


def find(module, name):
    return operator.attrgetter(name)(module)


def is_function(name):
    return inspect.isfunction(find(strict, name)) and not name.startswith("_")


# ---- names and signatures


def test_every_name_exists_and_is_exported():
    for name in NAMES:
        *path, last = name.split(".")
        module = find(xp, path[0]) if path else xp
        assert hasattr(module, last), name
        assert last in module.__all__ or last.startswith("_"), name


def test_an_array_has_every_method_and_attribute():
    assert [name for name in MEMBERS if not hasattr(xp.ones((2, 2)), name)] == []


def test_the_constants_and_the_version_are_the_standards():
    names = ["e", "inf", "nan", "newaxis", "pi", "__array_api_version__"]
    assert [repr(getattr(xp, name)) for name in names] == [repr(getattr(strict, name)) for name in names]


def test_the_inspection_functions_answer_the_same_questions():
    ours, theirs = xp.__array_namespace_info__(), strict.__array_namespace_info__()
    assert ours.capabilities().keys() == theirs.capabilities().keys()
    assert ours.default_device() in ours.devices()
    assert plain(ours.default_dtypes()) == plain(theirs.default_dtypes())
    for kind in ["bool", "integral", "unsigned integer", "complex floating"]:
        assert plain(ours.dtypes(kind=kind)) == plain(theirs.dtypes(kind=kind))


def test_every_function_can_be_inspected_and_pickled():
    for name in xp.__all__:
        function = getattr(xp, name)
        if callable(function) and not inspect.isclass(function):
            assert isinstance(inspect.signature(function), inspect.Signature), name
            assert pickle.loads(pickle.dumps(function)) is function, name
            assert inspect.getdoc(function), name


@pytest.mark.parametrize("name", [*filter(is_function, NAMES), "Array.__dlpack__", "Array.__array_namespace__"])
def test_every_call_that_the_standard_allows_binds(name):
    reference = getattr(StrictArray, name[6:]) if name.startswith("Array.") else find(strict, name)
    wanted, ours = inspect.signature(reference).parameters.values(), inspect.signature(find(xp, name))
    required = [p for p in wanted if p.default is Parameter.empty]
    for by_keyword in ([Parameter.KEYWORD_ONLY], [Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD]):
        for passed in (required, wanted):
            keywords = {p.name: p for p in passed if p.kind in by_keyword}
            bound = ours.bind(*(p for p in passed if p.name not in keywords), **keywords)
            for own_name, p in bound.arguments.items():
                if isinstance(p, Parameter) and p.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
                    assert own_name == p.name
                    if isinstance(p.default, int | float | str | None):
                        assert ours.parameters[own_name].default == p.default, own_name


# ---- results


def converted(module, value):
    """NumPy's arrays and dtypes in `value`, as those of `module`."""
    if isinstance(value, dict):
        return {key: converted(module, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(converted(module, item) for item in value)
    if isinstance(value, np.dtype):
        return value if module is np else getattr(module, value.name)
    return module.asarray(np.array(value)) if isinstance(value, np.ndarray | np.generic) else value


def plain(value):
    """A result of any library in NumPy's arrays, names of dtypes, and Python's own types."""
    if isinstance(value, xp.Array):
        return np.array(np.from_dlpack(value, device="cpu"))
    if isinstance(value, StrictArray):
        return np.array(np.from_dlpack(value))
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if isinstance(value, np.dtype | type(strict.int8)):
        return str(value).removeprefix("array_api_strict.")
    if hasattr(value, "bits"):
        kind, fields = (float, ["eps", "smallest_normal"]) if hasattr(value, "eps") else (int, [])
        return [value.bits, plain(value.dtype), *(kind(getattr(value, field)) for field in ["min", "max", *fields])]
    if isinstance(value, dict) or hasattr(value, "_asdict"):
        return {key: plain(item) for key, item in (value if isinstance(value, dict) else value._asdict()).items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def magnitudes(factors):
    return {name: abs(factor) for name, factor in factors.items()}


def in_order(eigenvalues, eigenvectors=None):
    order = np.argsort(eigenvalues.real)
    values = np.take_along_axis(eigenvalues, order, -1)
    values = values.astype(np.result_type(values, 1j))  # NumPy drops imaginary parts that are all zero
    return (
        [values]
        if eigenvectors is None
        else [values, abs(np.take_along_axis(eigenvectors, order[..., None, :], -1))]
    )


# What is left of a result once the choices that the standard allows are taken out.
SETTLED = {
    **dict.fromkeys(["empty", "empty_like"], np.zeros_like),
    **dict.fromkeys(["linalg.eigh", "linalg.qr", "linalg.svd"], magnitudes),
    "linalg.eig": lambda result: in_order(**result),
    "linalg.eigvals": in_order,
    "unique_values": np.sort,
}


def assert_agree(got, want, label):
    if isinstance(want, dict):
        assert list(got) == list(want), label
        got, want = list(got.values()), list(want.values())
    if isinstance(want, list):
        for item, expected in zip(got, want, strict=True):
            assert_agree(item, expected, label)
    elif not isinstance(want, np.ndarray):
        assert (type(got), got) == (type(want), want), label
    elif want.dtype.kind in "fc":
        error = 64 * np.finfo(want.dtype).eps
        scale = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        np.testing.assert_allclose(got, want, rtol=error, atol=error * scale, err_msg=label, strict=True)
    else:
        np.testing.assert_array_equal(got, want, err_msg=label, strict=True)


def check(name, function_of, arguments, options):
    def result(module):
        value = plain(function_of(module)(*converted(module, arguments), **converted(module, options)))
        return SETTLED.get(name, lambda value: value)(value)

    note((arguments, options))
    got = result(xp)
    if not options.get("invert"):  # which array-api-strict 2.6 ignores
        assert_agree(got, result(strict), "against array-api-strict")
    if "descending" not in options:  # which NumPy lacks
        assert_agree(got, result(np), "against NumPy")


def test_the_table_has_every_function():
    assert sorted(CALLS) == list(filter(is_function, NAMES))


@pytest.mark.parametrize("name", CALLS)
@seeded
@given(st.data())
def test_a_function_agrees(name, data):
    check(name, lambda module: find(module, name), *CALLS[name](Draw(data)))


@pytest.mark.parametrize("name", OPERATORS)
@seeded
@given(st.data())
def test_an_operator_agrees(name, data):
    check(name, lambda module: getattr(operator, name), *OPERATORS[name](Draw(data)))
