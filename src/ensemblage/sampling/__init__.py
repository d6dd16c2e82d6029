"""HMC, direct moves, replica exchange and annealing. Knows a posterior, not a restraint."""
