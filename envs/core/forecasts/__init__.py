"""`Views.forecasts`: what a seat's history says of its rivals in Rolling Stone.

holdings.py    where the unseen cards may lie, and so what each rival holds of each suit
cues.py        what a rival may notice about a suit when it leads
habits.py      the model of one rival, and how it learns from one choice
hindsight.py   going through a deal again, to learn from all the choices in it
next_lead.py   what a rival would lead after a trick, and what would come of that
columns.py     the forecasts, column by column
of_views.py    from seats' logs to the whole array

Agent files depend on all of this, so a change here needs a new version of their format.
"""
