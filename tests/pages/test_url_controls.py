from pages.common import url_controls


def test_a_widget_that_was_replaced_cannot_undo_the_change(monkeypatch):
    """A slow browser goes on sending a slider's value after Cancel has put the slider back."""
    state, moves = {}, []
    monkeypatch.setattr(url_controls.st, "session_state", state)
    old, new = (url_controls.showing("eta", value, moves.append) for value in (0.71, 0.5))
    state |= {old["key"]: 0.71, new["key"]: 0.6}
    old["on_change"]()
    new["on_change"]()
    assert moves == [0.6]
