"""Fine-tuning on checked tokens. Only ``trainers`` and ``fitting`` import torch."""
