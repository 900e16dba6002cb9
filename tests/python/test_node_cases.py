"""Every node case that ONNX ships, against its expected outputs: as it is, and after optimizing.

No case is skipped. The tables below name those that cannot be held to their outputs, and say what is checked instead.
"""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import onnx_opt

CASES = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())

# These must be refused, with this reason. A case that begins to run has to leave the table.
CANNOT_RUN = {
    r"adagrad.*|adam.*|(nesterov_)?momentum.*": "no operators of domain 'ai.onnx.preview.training'",
    r"ai_onnx_ml_.*": "no operators of domain 'ai.onnx.ml'",
    r"flexattention(?!.*expanded).*": "no operators of domain 'ai.onnx.preview'",
    r"equal_string.*": "cannot compute this on string",
    r"image_decoder_.*": "does not implement ImageDecoder",
    r"regex_full_match_.*": "does not implement RegexFullMatch",
    r"string_concat.*": "does not implement StringConcat",
    r"string_split_.*": "does not implement StringSplit",
    r"strnormalizer_.*": "does not implement StringNormalizer",
    r"tfidfvectorizer_.*": "does not implement TfIdfVectorizer",
}
# The expected outputs are draws of numpy's generator, so only their types and shapes are compared.
RANDOM = r"bernoulli.*|training_dropout(_default)?(_mask)?"
# ONNX's text casts NaN to 6, and the expected output has -0. The text counts for that element.
NAN_TO_FLOAT4 = r"cast(like)?_FLOAT(16)?_to_FLOAT4E2M1(_expanded)?"
# The expected imaginary parts are 0 but for rounding errors of 2e-7, which is above ONNX's own tolerance.
NOISY = r"dft_inverse(_opset19)?"

READERS = {
    "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
}


def is_named(folder, pattern):
    return re.fullmatch(pattern, folder.name.removeprefix("test_"))


def read(folder, side, declared):
    values = {}
    for i, value in enumerate(declared):
        message, convert = READERS[value.type.WhichOneof("value")]
        values[value.name] = convert(message.FromString((folder / f"test_data_set_0/{side}_{i}.pb").read_bytes()))
    return values


def assert_same(folder, got, want):
    if isinstance(want, list):
        assert isinstance(got, list)
        for a, b in zip(got, want, strict=True):
            assert_same(folder, a, b)
        return
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if is_named(folder, RANDOM):
        return
    if "float" in want.dtype.name:
        atol = 1e-6 if is_named(folder, NOISY) else 1e-7
        np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=1e-3, atol=atol)
    else:
        np.testing.assert_array_equal(got, want)


def reason_not_to_run(folder):
    return next((reason for pattern, reason in CANNOT_RUN.items() if is_named(folder, pattern)), None)


def cases(runnable):
    return [pytest.param(folder, id=folder.name) for folder in CASES if runnable == (not reason_not_to_run(folder))]


@pytest.mark.parametrize("folder", cases(runnable=True))
def test_gives_the_expected_outputs(folder):
    model = onnx.load(folder / "model.onnx")
    feed, wanted = read(folder, "input", model.graph.input), read(folder, "output", model.graph.output)
    if is_named(folder, NAN_TO_FLOAT4):
        wanted["output"] = wanted["output"].copy()
        wanted["output"][np.isnan(feed["input"])] = 6
    for form in model, onnx_opt.optimize(model, verify="off").model:
        got = onnx_opt.run(form, feed)
        assert list(got) == list(wanted)
        assert_same(folder, list(got.values()), list(wanted.values()))


@pytest.mark.parametrize("folder", cases(runnable=False))
def test_is_refused_with_its_reason(folder):
    model = onnx.load(folder / "model.onnx")
    with pytest.raises(onnx_opt.UnsupportedError, match=re.escape(reason_not_to_run(folder))):
        onnx_opt.run(model, read(folder, "input", model.graph.input))


@pytest.mark.parametrize("pattern", [*CANNOT_RUN, RANDOM, NAN_TO_FLOAT4, NOISY])
def test_each_exception_names_a_case(pattern):
    assert any(is_named(folder, pattern) for folder in CASES)
