"""The backend of torch.compile: a pass over the ATen graph that Inductor is about to compile.

backend.py is the way in. sites.py finds the convolutions, and prologues.py, epilogues.py and slices.py what each can
absorb. choice.py decides and tunes, and rewrite.py puts in the operators of operators.py.
"""
