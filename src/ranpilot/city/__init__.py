"""Ray-traced cities with a network and subscribers on them, as ground truth for plans, audits and tickets.

The city and the twin share no physics and never import each other, so that their errors cannot cancel.
"""
