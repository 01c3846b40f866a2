"""Shapes that several families use."""

MAP = (1, 64, 80, 80)  # A detector's feature map.
TOKENS = (1, 128, 768)  # BERT's hidden state.
SCORES = (1, 12, 128, 128)  # Its attention scores.
AUDIO = (1, 32, 8000)  # In a vocoder.
LOGITS = (8, 32000)  # Over a vocabulary.
