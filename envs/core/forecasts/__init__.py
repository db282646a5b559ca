"""`Views.forecasts`: what a seat's history says of its rivals in Rolling Stone.

First each remembered deal is gone through again, and a model of each rival learns from its choices.
Then those models are asked about the position. Throughout, "I" am the seat whose view it is.

holdings.py    where the unseen cards may lie, and so what each rival holds of each suit
cues.py        what a rival may notice about a suit when it leads
habits.py      the model of one rival, and how it learns from one choice
hindsight.py   going through a deal again, to learn from all the choices in it
next_lead.py   what a rival would lead after a trick, and what would come of that
columns.py     the forecasts, column by column
of_views.py    from seats' logs to the whole array

Agent files depend on these numbers, so a change to one needs a new version of their format.
"""
