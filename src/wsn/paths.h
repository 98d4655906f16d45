/* Where the broker and its resources are, below the base URL. */
#pragma once

#define WSN_PATH "/wsn"
#define WSN_SUBSCRIPTIONS_PATH WSN_PATH "/subscriptions/"
#define WSN_PULL_POINTS_PATH WSN_PATH "/pullpoints/"
#define WSN_REGISTRATIONS_PATH WSN_PATH "/registrations/"
#define WSN_TOPICS_PATH WSN_PATH "/topics"
