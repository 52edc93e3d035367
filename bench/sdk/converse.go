package sdk

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"

	"github.com/winnow/winnow/winnowaws"
	"github.com/winnow/winnow/winnowhttp"
)

func newConverse(t *winnowhttp.Transport, cfg aws.Config) *bedrockruntime.Client {
	return bedrockruntime.NewFromConfig(cfg, bedrockruntime.WithAPIOptions(winnowaws.APIOption(t)))
}
