"""``model=auto``: the candidates, and the label-free rules that choose among them."""
