"""fp8 and int8 through every command, on the CPU device."""

import json

import pytest
from programs import CACHE, CPU, QUICK, column, rows_of, winners

LAYERS = """name,n,c,h,w,k,r,s,dtype,output_dtype,epilogue
a,1,8,6,6,4,3,3,bf16,,bias+relu
a,1,8,6,6,4,3,3,float8_e4m3fn,bfloat16,tensorscale+bias+relu
a,1,8,6,6,4,3,3,int8,int8,scale+bias+relu+outscale
"""
TYPES = [("bf16", ""), ("fp8", "bf16"), ("int8", "")]


def test_the_types_survive_every_command(user):
    (user.folder / "layers.csv").write_text(LAYERS)
    shapes = user.run("shapes", "layers.csv").stdout
    assert column(rows_of(shapes), "dtype", "output_dtype") == TYPES
    user.run("tune", "-", *QUICK, "--csv", "results.csv", text=shapes)
    rows = user.rows("results.csv")
    assert column(winners(rows), "dtype", "output_dtype") == TYPES
    assert column(winners(rows), "format", "verified") == [("1", "full"), ("2", "full"), ("2", "full")]
    assert "wrong" not in column(rows, "status")
    assert user.run("shapes", "results.csv").stdout == shapes
    assert "already held 3" in user.run("tune", "layers.csv", *QUICK).stderr

    assert "fp8_nhwc_out:bf16" in user.run("cache", "list").stdout
    exported = json.loads(user.run("cache", "export").stdout)
    assert sorted(entry["problem"]["output_dtype"] for entry in exported["entries"]) == ["bf16", "bf16", "int8"]
    user.run("cache", "export", "-o", "exported.csv")
    assert sorted(column(winners(user.rows("exported.csv")), "dtype", "output_dtype")) == TYPES

    assert "3 same" in user.run("compare", "results.csv", CACHE).stdout
    user.run("report", "results.csv", "--html", "report.html")
    page = (user.folder / "report.html").read_text()
    assert "fp8 nhwc out:bf16" in page
    assert page.count("on the 1 layer measured in both") >= 2, "each 8-bit type, and perhaps one against the other"


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ("fp8_dgrad", "fp8 has only the forward pass, not dgrad"),
        ("int8_nchw", "int8 needs the layout nhwc"),
        ("int8_pre:silu", "int8 takes no prologue"),
        ("fp8_out:int8", "must be fp8, fp16, bf16 or fp32"),
        ("fp8_stats", "statistics need an output_dtype"),
        ("bf16_tensorscale", "need a layer in fp8 or int8, not bf16"),
    ],
)
def test_what_8_bits_lack_is_named(user, parts, cause):
    assert cause in user.error("bench", f"n1c4h4w4_k4r1s1_{parts}", *CPU, status=2)
