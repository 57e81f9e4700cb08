package main

import (
	"math"

	"github.com/policylatch/policylatch/test/cost"
)

// AWS's list prices in us-east-1, in dollars, with no free tier.
const (
	perInvocation     = 0.20 / 1e6
	perGigabyteSecond = 0.0000133334   // arm64
	perWriteUnit      = 0.625 / 1e6    // on demand, for each 1 KB
	perReadUnit       = 0.125 / 1e6    // on demand and consistent, for each 4 KB
	perMessage        = 3 * 0.40 / 1e6 // a send, a receive and a delete
	perLogByte        = 0.50 / (1 << 30)

	// functionGigabytes is MemorySize in template.yaml.
	functionGigabytes = 256.0 / 1024
)

// bill is in dollars.
type bill struct{ lambda, table, queue, logs float64 }

func (b bill) total() float64 { return b.lambda + b.table + b.queue + b.logs }

// price scales a run that made the given number of attachments to 1,000.
func price(run cost.Run, attachments int) bill {
	var lambda float64
	for _, invocation := range run.Invocations {
		lambda += perInvocation + invocation.End.Sub(invocation.Start).Seconds()*functionGigabytes*perGigabyteSecond
	}
	writes := units(run.Count("dynamodb", "PutItem", "UpdateItem"), run.Count("dynamodb", "TransactWriteItems"), run.BytesWritten, 1<<10)
	reads := units(run.Count("dynamodb", "GetItem"), run.Count("dynamodb", "TransactGetItems"), run.BytesRead, 4<<10)
	queue := float64(run.Count("sqs", "SendMessage")) * perMessage
	scale := 1000 / float64(attachments)
	return bill{lambda * scale, (writes*perWriteUnit + reads*perReadUnit) * scale, queue * scale, float64(run.LogBytes) * perLogByte * scale}
}

// units takes every item to be of the mean size, rounded up to whole units. Each
// of the function's transactions has two items, and those are billed double.
func units(plain, transactions, bytes, unit int) float64 {
	items := plain + 2*transactions
	if items == 0 {
		return 0
	}
	each := max(1, math.Ceil(float64(bytes)/float64(items*unit)))
	return each * float64(plain+4*transactions)
}
