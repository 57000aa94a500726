package web

import (
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"drover/internal/control"
	"drover/internal/report"
)

// chart is a bar for each day. Its measures are percentages, so that it fills any box.
type chart struct {
	Title, Total string
	// Back and Front name the series. Front is drawn over Back, which is optional.
	Back, Front string
	Top         string // the value at the upper edge
	First, Last string
	Width       float64 // of a bar
	Bars        []bar
}

type bar struct {
	X, Back, Front float64
	Tip            string
}

func throughputChart(r control.Report) chart {
	c, merged := chart{Title: "Throughput", Back: "started", Front: "merged"}, 0
	top := c.plot(r.Days, func(d control.Day) bar {
		merged += d.Merged
		return bar{Back: float64(d.Started), Front: float64(d.Merged), Tip: fmt.Sprintf("%d started, %d merged", d.Started, d.Merged)}
	})
	c.Total, c.Top = humanize.Comma(int64(merged))+" merged", humanize.Commaf(top)
	return c
}

func costChart(r control.Report) chart {
	c, total := chart{Title: "Cost", Front: "per day"}, control.Usage{}
	top := c.plot(r.Days, func(d control.Day) bar {
		total.Cost, total.Unpriced = total.Cost+d.Usage.Cost, total.Unpriced || d.Usage.Unpriced
		return bar{Front: d.Usage.Cost, Tip: report.Spending(d.Usage.Engine())}
	})
	c.Total, c.Top = report.Cost(total.Engine()), "$"+humanize.Commaf(top)
	return c
}

// plot adds each day's bar, scaled to a round number that it returns.
func (c *chart) plot(days []control.Day, measure func(control.Day) bar) (top float64) {
	slot, highest := 100/float64(len(days)), 0.0
	c.Width, c.First, c.Last = hundredths(slot*0.7), date(days[0]), date(days[len(days)-1])
	for i, day := range days {
		b := measure(day)
		b.X, b.Tip = hundredths(slot*(float64(i)+0.15)), date(day)+": "+b.Tip
		c.Bars, highest = append(c.Bars, b), max(highest, b.Back, b.Front)
	}
	top = roundUp(highest)
	for i, b := range c.Bars {
		c.Bars[i].Back, c.Bars[i].Front = hundredths(100*b.Back/top), hundredths(100*b.Front/top)
	}
	return top
}

// roundUp returns the next whole number with one significant digit.
func roundUp(x float64) float64 {
	x = max(x, 1)
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	return math.Ceil(x/unit) * unit
}

func hundredths(x float64) float64 { return math.Round(100*x) / 100 }

func date(d control.Day) string {
	day, _ := time.Parse(time.DateOnly, d.Date) // control wrote it
	return day.Format("Jan 2")
}
