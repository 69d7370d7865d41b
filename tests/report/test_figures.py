import matplotlib
import pytest

from ranpilot.report.page import data_uri, new_figure


def picture():
    with new_figure(3, 2) as figure:
        figure.colorbar(figure.subplots().imshow([[0, 1]]), label="BLER")
        return data_uri(figure)


@pytest.mark.parametrize("default", ["figure.autolayout", "figure.constrained_layout.use"])
def test_a_users_default_layout_does_not_change_a_picture(default):
    usual = picture()
    with matplotlib.rc_context({default: True}):
        assert picture() == usual
