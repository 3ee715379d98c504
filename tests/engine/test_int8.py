import pytest
import torch

from riemanninfer.engine.kernels.int8 import Int8Product
from riemanninfer.engine.kernels.int8_products import OneDnnProduct, Product, saturates


def layer(inputs, outputs):
    torch.manual_seed(0)
    return torch.randn(outputs, inputs), torch.randn(outputs), torch.rand(inputs) + 0.5


@pytest.mark.parametrize(("inputs", "outputs"), [(64, 1), (960, 333), (2560, 96)])
def test_a_product_is_close_and_the_same_for_any_number_of_rows(inputs, outputs):
    weight, bias, usual = layer(inputs, outputs)
    product = Int8Product(weight, bias, usual)
    rows = torch.randn(19, inputs)
    whole = product(rows)
    assert (whole - torch.nn.functional.linear(rows, weight, bias)).std() < 0.025 * inputs**0.5
    assert all(torch.equal(product(rows[first:]), whole[first:]) for first in range(20))


def test_onednn_gives_the_same_product():
    if saturates(Product) != saturates(OneDnnProduct):
        pytest.skip("the two round their weights differently here")
    rows = torch.randn(11, 128, generator=torch.manual_seed(1))
    torch.testing.assert_close(*(Int8Product(*layer(128, 70), kind)(rows) for kind in (Product, OneDnnProduct)))
