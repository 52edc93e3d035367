package winnow

import (
	"os"
	"strconv"
)

func tune(name string, v float64) float64 {
	if s := os.Getenv("T_" + name); s != "" {
		v, _ = strconv.ParseFloat(s, 64)
	}
	return v
}

var (
	tuneBulk      = int(tune("bulk", 200))
	tuneSize      = tune("size", 0.3)
	tuneEps       = tune("eps", 0.05)
	tuneAge       = tune("age", 0.3)
	tuneUsed      = tune("used", 0.7)
	tuneCall      = tune("call", 1)
	tuneErrors    = int(tune("errors", 2))
	tuneSpare     = tune("spare", 0.5)
	tuneTarget    = tune("target", 0.65)
	tunePtr       = tune("ptr", 0.03)
	tuneSteps     = tune("steps", 0.04)
	tuneReply     = tune("reply", 0.03)
	tuneListDiv   = int(tune("listdiv", 15))
	tuneListMax   = int(tune("listmax", 400))
	tuneFile      = tune("file", 2)
	tuneSeen      = int(tune("seen", 12))
	tuneUsedN     = int(tune("usedn", 30))
	tuneUsedShare = tune("usedshare", 0.75)
	tuneLedger    = tune("ledger", 0.4)
)
