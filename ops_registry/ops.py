"""Every op builder, spelled as in `tf.raw_ops`."""

from ops_registry.activations import *
from ops_registry.arithmetic import *
from ops_registry.casting import *
from ops_registry.filling import *
from ops_registry.forwarding import *
from ops_registry.gathering import *
from ops_registry.joining import *
from ops_registry.linalg import *
from ops_registry.logic import *
from ops_registry.random import *
from ops_registry.recurrent import *
from ops_registry.reductions import *
from ops_registry.reordering import *
from ops_registry.shaping import *
from ops_registry.slicing import *
from ops_registry.sources import *
from ops_registry.variables import *
