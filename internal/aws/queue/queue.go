// Package queue is the timer of parked events: an SQS queue whose messages are delayed.
package queue

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// longestDelay is SQS's limit, in seconds.
const longestDelay = 900

// Queue sends messages to itself.
type Queue struct {
	Client *sqs.Client
	URL    string
}

// Send has the body delivered at the given time, or in 15 minutes if that is sooner.
func (q *Queue) Send(ctx context.Context, body []byte, at time.Time) error {
	delay := min(max(math.Ceil(time.Until(at).Seconds()), 0), longestDelay)
	_, err := q.Client.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: &q.URL, MessageBody: aws.String(string(body)), DelaySeconds: int32(delay)})
	if err != nil {
		return fmt.Errorf("the event could not be parked in %s: %w", q.URL, err)
	}
	return nil
}
