"""Each way of computing a pullback, so that tests can hold them against each other."""

import tangentish

FORMS = {"taped": tangentish.vjp}
