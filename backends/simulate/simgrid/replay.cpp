// Replays messages on a SimGrid platform, and prints when each one ends.
//
// Usage: replay PLATFORM.xml < MESSAGES. Each line is one message: its sender, receiver, bytes and earliest start,
// then the line numbers, from 0, of the messages that it waits for.

#include <simgrid/s4u.hpp>

#include <cstdio>
#include <iostream>
#include <sstream>

namespace s4u = simgrid::s4u;

struct Message {
    std::string from, to;
    uint64_t bytes = 0;
    double earliest = 0;
    int unmet = 0;
    std::vector<size_t> waiters;
    double end = -1;
};

static std::vector<Message> messages;

static void launch(size_t index) {
    Message& message = messages[index];
    s4u::Host* receiver = s4u::Host::by_name(message.to);
    s4u::Actor::create("message", receiver, [&message, receiver] {
        s4u::this_actor::sleep_until(message.earliest);
        s4u::Comm::sendto(s4u::Host::by_name(message.from), receiver, message.bytes);
        message.end = s4u::Engine::get_clock();
        for (size_t waiter : message.waiters) {
            if (--messages[waiter].unmet == 0) launch(waiter);
        }
    });
}

int main(int argc, char** argv) {
    s4u::Engine engine(&argc, argv);
    engine.load_platform(argv[1]);
    for (std::string line; std::getline(std::cin, line);) {
        std::istringstream fields(line);
        Message message;
        fields >> message.from >> message.to >> message.bytes >> message.earliest;
        for (size_t need; fields >> need; message.unmet++) messages.at(need).waiters.push_back(messages.size());
        messages.push_back(message);
    }
    for (size_t index = 0; index < messages.size(); index++) {
        if (messages[index].unmet == 0) launch(index);
    }
    engine.run();
    for (const Message& message : messages) std::printf("%.15g\n", message.end);
}
