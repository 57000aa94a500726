// Command puppet is an agent that does whatever the rig at its first argument says.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
)

func main() {
	conn, err := net.Dial("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	task, _ := os.ReadFile(os.Getenv("DROVER_TASK_FILE"))
	dir, _ := os.Getwd()
	orders, answers := json.NewDecoder(conn), json.NewEncoder(conn)
	_ = answers.Encode(map[string]any{
		"Role": os.Getenv("DROVER_ROLE"), "Verdicts": os.Getenv("DROVER_VERDICTS"), "TaskFile": os.Getenv("DROVER_TASK_FILE"),
		"Task": string(task), "Dir": dir, "Args": os.Args[2:],
	})
	for {
		var order struct {
			Print string
			Argv  []string
		}
		if orders.Decode(&order) != nil {
			return
		}
		fmt.Print(order.Print)
		var output []byte
		code := 0
		if len(order.Argv) > 0 {
			cmd := exec.Command(order.Argv[0], order.Argv[1:]...)
			output, _ = cmd.CombinedOutput()
			code = cmd.ProcessState.ExitCode()
		}
		_ = answers.Encode(map[string]any{"Output": string(output), "Code": code})
	}
}
