package winnow

import (
	"github.com/winnow/winnow/internal/names"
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
	tuneBulk    = int(tune("bulk", 200))
	tuneSize    = tune("size", 0.3)
	tuneEps     = tune("eps", 0.05)
	tuneAge     = tune("age", 0.3)
	tuneUsed    = tune("used", 0.7)
	tuneCall    = tune("call", 1)
	tuneErrors  = int(tune("errors", 2))
	tuneSpare   = tune("spare", 0.5)
	tuneTarget  = tune("target", 0.65)
	tunePtr     = tune("ptr", 0.03)
	tuneSteps   = tune("steps", 0.04)
	tuneReply   = tune("reply", 0.03)
	tuneListDiv = int(tune("listdiv", 15))
	tuneListMax = int(tune("listmax", 400))
	tuneLedger  = tune("ledger", 0.4)
	tuneMention = tune("mention", 2)
	tuneText    = tune("text", 2)
	tuneArgs    = tune("args", 2)
	tuneRankC   = tune("rankc", 20)
	tuneFresh   = tune("fresh", 0.7)
	tuneTimes   = tune("times", 0.3)
	tuneOver    = tune("over", 50)
	tuneHold    = tune("hold", 2)
)

func init() {
	names.TuneDef = tune("def", 3)
	names.TuneFile = tune("file", 2)
	names.TuneLen = tune("len", 0.5)
	names.TuneMember = tune("member", 0.7)
	names.TuneCount = tune("count", 1)
}
