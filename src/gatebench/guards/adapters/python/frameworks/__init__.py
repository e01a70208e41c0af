"""Guards that were written for an agent framework, run inside that framework's own loop.

The loop's model is a stand-in that makes whatever call our agent makes, and its tools forward to
the layer below. So the framework itself decides what a guard's answer or exception means.
"""
