"""Small problems in KernelBench's format."""

import textwrap

IMPORTS = "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"

BLOCK = """
class Model(nn.Module):
    def __init__(self, features, width, dropout_p):
        super().__init__()
        self.linear = nn.Linear(features, width)
        self.norm = nn.BatchNorm1d(width)
        self.dropout = nn.Dropout(dropout_p)

    def forward(self, x):
        return F.dropout(self.dropout(self.norm(self.linear(x.abs()))), 0.5)

batch_size = {batch}
features, width = 12, 8 * 2

def get_inputs():
    return [torch.rand(batch_size, features)]

def get_init_inputs():
    return [features, width, 0.2]
"""


def write(folder, name, source):
    (folder / name).write_text(IMPORTS + textwrap.dedent(source))
    return str(folder / name)


def problem_text(sizes, inputs, forward, arguments="x", layers="pass"):
    return f"""
        {sizes}
        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                {layers}
            def forward(self, {arguments}):
                return {forward}
        def get_inputs():
            return [{inputs}]
        def get_init_inputs():
            return []
        """
