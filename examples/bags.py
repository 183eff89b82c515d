"""One ball a trial cannot tell two bags apart; a handful can."""

import comparisons
import em

balls = ["red", "blue", "red", "red", "blue", "blue", "blue"]
one_ball = comparisons.compare(balls, em.Binomial(success="red"), 2, order_by="-p")
print(one_ball, end="\n\n")

handful = comparisons.compare([5, 9, 8, 4, 7], em.Binomial(10), 2, fixed={"weights": [0.5, 0.5]}, order_by="-p")
print(handful)
print("\nIdentifiable:", one_ball.fit.identifiable, handful.fit.identifiable)
